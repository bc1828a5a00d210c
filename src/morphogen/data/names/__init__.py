"""Work out from files' names which specimen, time, channel and focal plane each one shows.

`fields` splits a name by the `vocabulary`, and `columns` lines the fields of all names up.
`reading` gives each varying column its role, through `optics`, `guessing`, `specimens` and
`timeline`, which ask `likeness` where that is a guess. What stays unclear is refused with a
`suggestion`.
"""
