"""From a file or a frame to one prepared table: typed once, with its cells parsed once."""
