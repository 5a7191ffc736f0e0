"""The command machinery that all three front ends share. The verbs themselves are in `verbs`."""
