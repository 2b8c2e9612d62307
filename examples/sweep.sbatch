#!/bin/bash
# Four jobs of two tasks each. Submit it with `berth submit -f sweep.sbatch`, or with Berth's `sbatch`.
#SBATCH --job-name=sweep
#SBATCH --array=1-4%2
#SBATCH --ntasks=2
#SBATCH --mem-per-cpu=200M
#SBATCH --time=5
#SBATCH --output=logs/%x-%A_%a.out

echo "case $SLURM_ARRAY_TASK_ID on $(scontrol show hostnames)"
srun sh -c 'echo "task $SLURM_PROCID of $SLURM_NTASKS"'
