# GDB sends no event for a breakpoint that does not stop, yet the history must be fresh there.
python
import flightrec

class Watcher(gdb.Breakpoint):
    def stop(self):
        (newest,) = flightrec.open().records("MAIN", tail=1)
        print(f"---\n{newest.order} {newest.format!r} {newest.args}\n---")
        return False

Watcher("checkpoint")
end
run
