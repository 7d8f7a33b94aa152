"""Names that mean something to HTML, Rich, a spreadsheet, LaTeX, matplotlib, SQL or a file system."""

AWKWARD_NAMES = [
    "<script>window.hacked=1</script>",
    "\"><img src=x onerror='window.hacked=1'>",
    "[red]it's[/red] [/]",
    "=1+1",
    r"salt & pepper_50% $\frac$ {{7*7}}",
    "../open/close",
    "洗う мыть",
]
