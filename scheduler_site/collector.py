"""The garbage collector's settings, for a process that serves."""

import gc


def calm_collector() -> None:
    """Call it once the application is loaded."""
    gc.freeze()  # scanning all that is loaded would stall a page for 0.1 s
    gc.set_threshold(5000)  # a large cluster's rows would set off the default, 700, over and over
