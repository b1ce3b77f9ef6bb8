"""Stages and trials on Ray. No other package imports Ray, which reads these as it is imported."""

import os

os.environ.update(
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    # The newer reporter writes to standard output at every verbosity.
    RAY_AIR_NEW_OUTPUT="0",
    RAY_CHDIR_TO_TRIAL_DIR="0",
    TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
    TUNE_DISABLE_SIGINT_HANDLER="1",
    # A sweep resumes from its result files, never from Tune's own snapshots.
    TUNE_GLOBAL_CHECKPOINT_S=str(10**9),
    # For workers. glibc otherwise returns every large array to the kernel and faults it in
    # again, which costs a network on the CPU over a quarter of its speed.
    MALLOC_MMAP_THRESHOLD_=str(2**30),
    MALLOC_TRIM_THRESHOLD_=str(2**30),
    # Each trial has a new thread, and each thread's arena would keep its own freed arrays.
    MALLOC_ARENA_MAX="1",
)
