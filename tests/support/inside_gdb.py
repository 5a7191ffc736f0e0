"""Takes a core in GDB at the moment when the kernel would have written one."""

import signal

import gdb

_DUMPING = {"QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "SEGV", "XCPU", "XFSZ", "SYS"}


def _is_fatal(number):
    with open(f"/proc/{gdb.selected_inferior().pid}/status") as file:
        status = dict(line.split(":", 1) for line in file)
    survived = int(status["SigCgt"], 16) | int(status["SigIgn"], 16)
    return signal.Signals(number).name[3:] in _DUMPING and not survived >> (number - 1) & 1


def run_until_fatal_signal(arguments, core):
    """Lets the program's own handlers run first. Prints the signal's number last."""
    gdb.execute("handle all nostop noprint pass", to_string=True)
    for name in _DUMPING:
        gdb.execute(f"handle SIG{name} stop print", to_string=True)
    gdb.execute("set disable-randomization off")
    gdb.execute(f"run {arguments}")
    while not _is_fatal(number := int(gdb.parse_and_eval("$_siginfo.si_signo"))):
        gdb.execute("continue")
    gdb.execute(f"gcore {core}")
    print(number)
