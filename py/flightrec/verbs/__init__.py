"""One module for each verb, named after it. Adding a file here adds the verb everywhere.

A module's docstring is its help, the first line the summary; its `VERB` declares the rest.
A name that starts with an underscore is no verb.

A verb may use every package before this one, and sees a front end only as a Host.
"""
