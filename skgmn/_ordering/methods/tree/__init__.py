"""The tree method: snapshots of a process that branches."""
