"""Reads the environment variables that MPI launchers set, without loading MPI."""

import os

_RANK_AND_COUNT_VARIABLES = (
    ("PMI_RANK", "PMI_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def get_rank_and_count() -> tuple[int, int]:
    """Return this process's rank and the rank count, or (0, 1) without a launcher."""
    for rank_variable, count_variable in _RANK_AND_COUNT_VARIABLES:
        if rank_variable in os.environ and count_variable in os.environ:
            return int(os.environ[rank_variable]), int(os.environ[count_variable])
    return 0, 1
