from harness.replica import pair, replica, servers  # noqa: F401
