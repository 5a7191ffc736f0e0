"""Runs a test's commands inside LLDB, whose batch mode would stop at an error or a crash."""

import json
import os
import sys

import lldb


def _write(descriptor, text):
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.write((text or "").encode(errors="surrogateescape"))


def run_plan(debugger, path, _context, _result, _dictionary):
    with open(path) as file:
        plan = json.load(file)
    debugger.SetAsync(False)
    for command in [*plan["commands"], None]:
        _write(1, plan["next"])
        _write(2, plan["next"])
        if command is None:
            break
        result = lldb.SBCommandReturnObject()
        interpreter = debugger.GetCommandInterpreter()
        # A nested command would otherwise get the context in which the plan began.
        target = debugger.GetSelectedTarget()
        frame = target.GetProcess().GetSelectedThread().GetSelectedFrame()
        interpreter.HandleCommand(command, lldb.SBExecutionContext(frame or target), result)
        process = debugger.GetSelectedTarget().GetProcess()
        while process and (printed := process.GetSTDOUT(65536)):
            _write(1, printed)
        _write(1, result.GetOutput(True))
        _write(2, result.GetError(True))
        if result.Succeeded():
            _write(1, plan["done"])


def __lldb_init_module(debugger, _dictionary):
    # LLDB 21 now and then deadlocks in its own threads while it opens a core. Others refuse this.
    setting = "settings set target.parallel-module-load false"
    debugger.GetCommandInterpreter().HandleCommand(setting, lldb.SBCommandReturnObject())
    debugger.HandleCommand(f"command script add -f {__name__}.run_plan run-test-plan")
