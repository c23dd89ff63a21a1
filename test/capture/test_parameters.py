"""Options as ROS parameters, from a params file, and the namespace."""

from unittest.mock import Mock

import pytest

from bidcd.capture.network import tf_remappings
from bidcd.config.collection import CollectOptions
from bidcd.config.graph import GraphOptions
from bidcd.config.parameter_values import from_parameters, schemas_of, to_parameters
from bidcd.config.params_file import read_params_file
from bidcd.errors import BidcdError

NODES = ["/cell_a/bidcd/planner", "/cell_a/bidcd/recorder"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return read_params_file(tmp_path / "params.yaml", NODES)

    return read


@pytest.mark.parametrize("given", [{"output": "no", "views": 30, "speed": 1}, {"hardware": True}])
def test_options_survive_becoming_typed_parameters(given):
    options = CollectOptions.checked(given, "test")
    values = to_parameters(options)
    assert {name: type(value) for name, value in values.items()} == {
        name: schema.type for name, schema in schemas_of(CollectOptions).items()
    }
    assert from_parameters(CollectOptions, values, "test") == options


def test_a_models_schema_is_built_once(monkeypatch):
    class Options(CollectOptions):
        pass

    build = Mock(wraps=Options.model_json_schema)
    monkeypatch.setattr(Options, "model_json_schema", build)
    assert from_parameters(Options, to_parameters(Options(views=3)), "test").views == 3
    assert schemas_of(Options)["views"].type is int
    assert build.call_count == 1


def test_a_dump_of_all_parameters_is_accepted_on_hardware_but_a_simulations_speed_is_not():
    dumped = {name: str(value).lower() for name, value in to_parameters(CollectOptions(hardware=True)).items()}
    assert from_parameters(CollectOptions, dumped, "test").scene_limit is None
    with pytest.raises(BidcdError, match="speed cannot be used with hardware"):
        from_parameters(CollectOptions, dumped | {"speed": "1.0"}, "test")


@pytest.mark.parametrize(
    "heading", ["/**:", "planner:", "/bidcd/planner:", "/cell_a/bidcd/*:", "/**/recorder:", "cell_a:\n bidcd/planner:"]
)
def test_a_section_may_name_the_nodes_in_any_of_ross_ways(read, heading):
    others = "/cell_b/bidcd/planner:\n  ros__parameters: {views: 9}\nmy_planner:\n  ros__parameters: {gain: 2}\n"
    assert read(f"{others}{heading}\n  ros__parameters:\n    output: 007\n") == {"output": "007"}


def test_a_nodes_own_section_wins_and_ross_own_parameters_are_left_out(read):
    own = "planner:\r\n  ros__parameters: {views: 3, start_type_description_service: true}\r\n"
    assert read(own + "/**:\r\n  ros__parameters: {views: 5, seed: 1}", "utf-8-sig") == {"views": "3", "seed": "1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("views: 3", "has no ros__parameters for /cell_a/bidcd/planner"),
        ("", "has no ros__parameters"),
        ("planner: {ros__parameters: {views: 3}}\nrecorder: {ros__parameters: {views: 4}}", "both 3 and 4"),
        ("/**:\n\tros__parameters: {}", "never tabs"),
    ],
)
def test_a_params_file_that_would_not_take_effect_is_refused(read, text, message):
    with pytest.raises(BidcdError, match=message):
        read(text)


def test_a_namespace_has_its_own_tf_unless_that_is_shared():
    for spelling in "cell_a", "/cell_a/":
        remappings = tf_remappings(GraphOptions(namespace=spelling))
        assert remappings == [("/tf", "/cell_a/tf"), ("/tf_static", "/cell_a/tf_static")]
    assert tf_remappings(GraphOptions(namespace="/")) == []
    assert tf_remappings(GraphOptions(namespace="a", shared_tf=True)) == []
    with pytest.raises(BidcdError, match="namespace"):
        GraphOptions.checked({"namespace": "cell-a"}, "test")
