"""When the command began. The package imports this first."""

import time

# On the clock of `time.perf_counter`. Up to here the interpreter has been starting, which is all processor time.
# The system's own record of the start would also count a shell script that ends with `exec amr run`.
PROCESS_BEGAN = time.perf_counter() - time.process_time()
