"""The formats that Assimp reads for us."""

from pathlib import Path

import numpy as np

from bidcd.geometry.mesh import Mesh

ASSIMP_SUFFIXES = ".gltf", ".glb", ".3mf", ".fbx", ".off"


def read_with_assimp(path: Path) -> Mesh:
    """Join all of a file's meshes, each where its node's transform puts it."""
    import assimp_py  # the serving install does not have it

    try:
        scene = assimp_py.import_file(str(path), assimp_py.Process_Triangulate | assimp_py.Process_PreTransformVertices)
    except UnicodeError:
        raise ValueError("a name is not UTF-8") from None
    except ValueError:  # the binding gives nothing of a file that has other than triangles
        raise ValueError("it has lines or points, and only surfaces are read") from None
    except (RuntimeError, MemoryError) as error:
        raise ValueError(str(error).replace(f" loading '{path}'", "").rstrip(". \n")) from None
    pieces = [Mesh(np.reshape(mesh.vertices, (-1, 3)), np.reshape(mesh.indices, (-1, 3))) for mesh in scene.meshes]
    return Mesh.joined(pieces)
