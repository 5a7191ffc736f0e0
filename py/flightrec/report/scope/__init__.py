"""The live plotting window. Only `options` may be imported without the extra `scope`."""
