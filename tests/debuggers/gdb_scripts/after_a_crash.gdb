# The last records of a program that has just crashed, and what each worker did last.
set may-call-functions off
run crash 2>/dev/null
echo ---\n
fr-dump MAIN
fr-dump net --tail 1 --per-thread
fr-dump odd --grep caf
