# `ros2` runs on the system's Python, and our launch files need the libraries of the one that built the nodes.
_bidcd_python=$(sed -n '1s/^#!//p' "$COLCON_CURRENT_PREFIX/lib/bidcd/planner")
_bidcd_libraries=$("$_bidcd_python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
case ":${PYTHONPATH-}:" in
*":$_bidcd_libraries:"*) ;;
*) export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$_bidcd_libraries" ;;
esac
unset _bidcd_python _bidcd_libraries
