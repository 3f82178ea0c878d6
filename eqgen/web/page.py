"""The state of one browser tab, and the means by which its elements follow the project."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from nicegui import background_tasks, ui

from eqgen.core.options import option_formatter
from eqgen.web.jobs import JobRunner, describe_error
from eqgen.web.labels import format_label
from eqgen.web.project import ConfigEdit, Project, ProjectState, Stage
from eqgen.web.workspace import Workspace

_UNSET = object()


@dataclass(frozen=True)
class Application:
    workspace: Workspace
    runner: JobRunner
    shut_down: Callable[[], None]


@dataclass(eq=False)
class _Watcher:
    element: ui.element
    get_value: Callable[[], Any]
    update: Callable[[Any], object]
    value: Any = _UNSET

    def check_value(self) -> None:
        if (value := self.get_value()) != self.value:
            self.value = value
            self.update(value)


@dataclass(eq=False)
class Page:
    """`run_name` and `size` select an equation; "" and 0 mean the latest run and its recommended one.

    `tab` is that of the Judge step, and `source` another equation for the Issue step.
    `requested_rows` are the row numbers that the Clean step selects when it is next built.
    """

    application: Application
    project_name: str
    project: Project
    step: str
    run_name: str = ""
    size: int = 0
    tab: str = ""
    source: str = ""
    requested_rows: tuple[int, ...] = ()
    _watchers: list[_Watcher] = field(default_factory=list)
    _action_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def state(self) -> ProjectState:
        return self.project.state

    def navigate(self, **changes: Any) -> None:
        """Set attributes such as `step`, and update the elements."""
        vars(self).update(changes)
        self.refresh()

    def refresh(self) -> None:
        """Run the update of each watcher whose value has changed."""
        for watcher in list(self._watchers):
            if not watcher.element.is_deleted:
                watcher.check_value()
        self._watchers = [watcher for watcher in self._watchers if not watcher.element.is_deleted]

    def watch[T](self, element: ui.element, get_value: Callable[[], T], update: Callable[[T], object]) -> None:
        """Call `update` now, and whenever the result of `get_value` changes, until `element` is deleted."""
        self._watchers.append(watcher := _Watcher(element, get_value, update))
        watcher.check_value()

    def add_region[T](self, get_value: Callable[[], T], build: Callable[[T], object], classes: str = "") -> ui.element:
        """Add a container that `build` fills anew whenever the value changes. An error is shown in it.

        While an asynchronous `build` runs, the previous content stays, dimmed.
        """
        region, task = ui.element().classes(f"region {classes}"), None

        async def fill_later(pending: Awaitable[object], previous: list[ui.element]) -> None:
            with region:
                try:
                    await pending
                except Exception as error:
                    show_error(describe_error(error))
            if not region.is_deleted:
                for child in previous:
                    region.remove(child)
                region.classes(remove="busy")

        def fill(value: T) -> None:
            nonlocal task
            if task:
                task.cancel()
            if inspect.iscoroutinefunction(build):
                task = background_tasks.create(fill_later(build(value), list(region.classes("busy"))))
                return
            with region.clear():
                try:
                    build(value)
                except Exception as error:
                    show_error(describe_error(error))

        self.watch(region, get_value, fill)
        return region

    async def run_action(self, action: Callable[..., object], *arguments: Any) -> str:
        """Call the blocking `action`, update the elements, and return the error's text or else "".

        Actions run in the user's order, so that a search has the value that was typed just before it.
        """
        try:
            async with self._action_lock:
                await run_in_thread(action, *arguments)
        except Exception as error:
            return describe_error(error)
        finally:
            self.refresh()
        return ""

    async def edit_config(self, edit: ConfigEdit, required_stage: Stage = Stage.SEARCH) -> str:
        return await self.run_action(self.project.edit_config, edit, required_stage)


def run_in_thread[T](function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    """Start the blocking `function`. Its messages refer to parameters by their controls' labels."""
    context = copy_context()
    context.run(option_formatter.set, format_label)
    return asyncio.get_running_loop().run_in_executor(None, context.run, function, *arguments)


def show_error(text: str = "") -> ui.label:
    """Add a message, which takes no space while `text` is empty."""
    return ui.label(text).classes("error").props("role=alert")
