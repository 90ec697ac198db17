"""Makes a run of each cell that IPython executes."""

from __future__ import annotations

import atexit

from . import _failures, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

cells: dict[str, str] = {}  # their names, by the file name that their code has


def with_cells(init_events: Any) -> Any:
    def run(shell: Any) -> None:
        init_events(shell)
        open_cells: list[int] = []  # a magic can run a cell within a cell

        def begin(*_: object) -> None:
            name = f"In[{len(shell.history_manager.input_hist_raw)}]"
            open_cells.append(0 if open_cells else _tracer.begin_automatic_run(name, is_cell=True))

        def end(result: Any = None) -> None:
            if not open_cells or not (cell := open_cells.pop()):
                return
            if error := getattr(result, "error_in_exec", None):
                _failures.mark_raised(error)
            _tracer.end_run(cell)
            # The last to be registered comes first, before IPython empties the namespace.
            atexit.unregister(_tracer.native["search_at_exit"])
            atexit.register(_tracer.native["search_at_exit"])

        shell.events.register("pre_run_cell", begin)
        shell.events.register("post_run_cell", end)

    return run


def naming_files(cache: Any) -> Any:
    def run(*arguments: object, **keywords: object) -> object:
        file = cache(*arguments, **keywords)
        number = arguments[2] if len(arguments) > 2 else keywords.get("number")
        if number and file not in cells:
            cells[file] = f"In[{number}]"
            _tracer.note("cell", f"{cells[file]} {file}")
        return file

    return run
