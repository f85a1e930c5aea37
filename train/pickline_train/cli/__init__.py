"""The commands that this package registers with `pickline`, through the entry points in pyproject.toml.

`pickline --help` imports these modules, also where torch is not installed. So each command imports the code that does
its work only when it is called.
"""
