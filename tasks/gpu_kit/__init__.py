"""The archive that tests our GPU plugins on an offline host. on_host/ is what runs there."""
