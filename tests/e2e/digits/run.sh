#!/bin/bash
set -euo pipefail
cd "$(dirname "$0")"
python3 train.py --out "$RUN_DIR" 2>&1 | tee -a "$RUN_DIR/$HOSTNAME.log"
echo "all done"
