#!/usr/bin/env bash
# Eight workers, each with one GPU:
#
#   QUEUE=redis://kiln:@HOST KILN_QUEUE_PASSWORD=... sbatch workers.sbatch [FLAGS FOR KILN WORKER...]
#
#SBATCH --job-name=kiln-worker
#SBATCH --array=1-8
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail

# The node's own disk: a shared file system is slow for locks and small files.
export KILN_CACHE_DIR=${TMPDIR:-/tmp}/kiln-cache-$UID

# With exec, the signal reaches Kiln, which finishes the job in hand. One that is cut short goes to another worker.
exec kiln worker --queue "${QUEUE:?set QUEUE to the URL of the server}" "$@"
