"""The ``hscore`` command: arguments, tables and progress bars."""
