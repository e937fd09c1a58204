"""Runs a command and writes its peak resident set, in KiB, to a file.

Usage: python -I -S launcher.py FILE TIMEOUT_SECONDS COMMAND...

Linux starts a child's high-water mark at the size of its parent. This parent stays at a few
megabytes, where the benchmark itself grows larger than some of the engines that it measures.
"""

import os
import signal
import sys

if __name__ == "__main__":
    report_path, timeout_seconds, *command = sys.argv[1:]
    child = os.fork()
    if child == 0:
        signal.alarm(int(timeout_seconds))
        os.execv(command[0], command)
    _, status, usage = os.wait4(child, 0)
    with open(report_path, "w") as report:
        report.write(str(usage.ru_maxrss))
    code = os.waitstatus_to_exitcode(status)
    sys.exit(code if code >= 0 else f"ended by {signal.Signals(-code).name}")
