# A breakpoint's commands see the history as it is at each stop.
break checkpoint
commands
  silent
  echo ---\n
  fr-dump MAIN --tail 1
  echo ---\n
  continue
end
run
