"""Format versions 1 and 2, which native/store/layout.h defines.

`ring_reader` reads a lane's `slots` and copies beside its writer, and `decoder` turns `lanes` of
them into records. Between the two, `history` looks at a `store` once, through `stored_lanes`, while
`tailing` looks again and again, and hands on `slices` that can be decoded without the process.
"""
