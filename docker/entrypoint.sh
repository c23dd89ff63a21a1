#!/bin/bash
# Runs the command as the owner of the working folder. Files then belong to that person, and Fast DDS can deliver
# their arm driver's messages, which its shared memory does not do between users.
source "${BIDCD_WORKSPACE:-/ws}/venv/bin/activate"
source "${BIDCD_WORKSPACE:-/ws}/install/setup.bash"

# Only to find the arm's description and meshes: the driver's libraries were not built for this image.
for prefix in ${DRIVER_WORKSPACE:+"$DRIVER_WORKSPACE"/install "$DRIVER_WORKSPACE"/install/*}; do
  [ -d "$prefix/share/ament_index" ] && export AMENT_PREFIX_PATH="$AMENT_PREFIX_PATH:$prefix"
done

export HOME="$PWD/.home"  # keeps compiled kernels and downloaded models from one run to the next
[ "$(id -u)" = 0 ] || exec "$@"

read -r _ _ mapped_users < /proc/self/uid_map
if [ "$(stat -c %u .)" = 0 ] && [ "$mapped_users" = 4294967295 ]; then  # rootless Docker maps fewer
  echo "The folder out belongs to root. Give it to whoever runs the arm's driver: sudo chown -R \$USER: out" >&2
  exit 1
fi
groups=$(stat -c %g . /dev/video* /dev/bus/usb/*/* /dev/dri/* 2>/dev/null | grep -vx 0 | sort -u | paste -sd,)
exec setpriv --reuid "$(stat -c %u .)" --regid "$(stat -c %g .)" --groups "${groups:-$(stat -c %g .)}" "$@"
