#!/bin/bash
source /ws/venv/bin/activate
source /ws/install/setup.bash
exec "$@"
