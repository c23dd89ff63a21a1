#!/usr/bin/env bash
# all.sh FOLDER [PART...]: the figures in the docs, each beside its baseline. Use an idle machine.
# Scenes and training runs in FOLDER are used again. Those figures that need outside recordings need BIDCD_TEST_DATA.
set -euo pipefail
out=$1 bench=$(dirname "$0") data=${BIDCD_TEST_DATA:-}
shift
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_DOMAIN_ID=${ROS_DOMAIN_ID:-81}
metal=$data/metal-synthetic box=(0.3 0.7 -0.2 0.2 -0.02 0.15)

commands() { python "$bench/commands.py" "$out/commands"; }

review() { python "$bench/review_page.py" "$out/review"; }

node() {
  for width in 640 1920; do python "$bench/completion_node.py" --width $width --seconds 10; done
  python "$bench/completion_node.py" --points --seconds 10
  python "$bench/completion_node.py" --cameras 2 --seconds 10
  python "$bench/completion_node.py" --seconds 30
}

simulator() {
  python "$bench/simulator.py"
  python "$bench/depth_noise.py" ${data:+--d435 "$data/wrist-d435i"}
}

calibration() {
  python "$bench/calibration.py" "$out/calibration" --seeds 2 --scenes 0
  python "$bench/calibration.py" "$out/calibration" --seeds 2 --eye-to-hand
}

groundtruth() {
  python "$bench/groundtruth.py" "$out/groundtruth"
  python "$bench/accuracy_estimate.py" "$out"/groundtruth/{ours,paper}/{table,bin,fixture,glare,uncalibrated}_*/
  if [ "$data" ]; then bidcd gt "$metal" -o "$out/metal" --workspace "${box[@]}"; fi
  python "$bench/clear_parts.py" "$out/clear_parts"
  python "$bench/known_parts.py" "$out/known_parts"
  python "$bench/known_parts_speed.py" "$out/known_parts"
  python "$bench/long_bag.py" "$out/long_bag"
  python "$bench/faults.py" "$out/faults" --scenes 10
}

completion() {
  local seed=${BIDCD_SEED:-70100} model layout
  for layout in table bin; do
    [ -d "$out/fresh/$layout" ] || bidcd simulate -o "$out/fresh/$layout" --layout $layout --format folder \
      --scenes 8 --views 1 --depth-error 0 --seed $((seed += 100))
  done
  for model in nlspn-fast nlspn; do
    bidcd evaluate "$out"/fresh/* --model $model
    python "$bench/completion_confidence.py" "$out"/fresh/* --model $model
    if [ "$data" ]; then
      bidcd evaluate "$metal" --model $model --every 5 --workspace "${box[@]}"
      bidcd evaluate "$data/glass-d435" --model $model
      python "$bench/completion_real.py" "$data"/{wrist-d435i,glass-d435,bin-sr300,tote-f200} --model $model
    fi
  done
}

training() { python "$bench/completion_fine_tuning.py" "$out/fine_tuning"; }

gan() {
  python "$bench/gan.py" "$out/gan"
  if [ "$data" ]; then bidcd evaluate "$metal" --model sim-d415 --workspace "${box[@]}"; fi
}

for part in ${@:-commands review node simulator calibration groundtruth completion training gan}; do
  echo "== $part"
  "$part"
done
