"""The command machinery that all three front ends share. The verbs themselves are in `verbs`.

It finds the verbs by their file names, and uses `report` and the packages before that.
"""
