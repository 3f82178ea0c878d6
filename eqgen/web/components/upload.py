"""Receives a file that is dropped, chosen or pasted as cells."""

from collections.abc import Awaitable, Callable

from nicegui import events, ui

from eqgen.data.readers.grid import MAX_BYTES
from eqgen.web.page import show_error

_ADD_FILES = "getElement({id}).$refs.qRef.addFiles({files})"


class FileReceiver:
    """`receive` takes a file's name and content, and returns the error's text or else "". Bytes go by HTTP, because
    a websocket message is limited to 1 MB.
    """

    def __init__(self, receive: Callable[[str, bytes], Awaitable[str]]) -> None:
        async def handle_upload(event: events.UploadEventArguments) -> None:
            self._upload.reset()
            self.message.set_text(await receive(event.file.name, await event.file.read()))
            self._progress.set_visibility(False)

        def show_start() -> None:
            self.message.set_text("")
            self._progress.set_visibility(True)

        def show_rejection() -> None:
            self.message.set_text(f"The file is too large: eqgen reads up to {MAX_BYTES / 1e6:,.0f} MB.")

        self._upload = ui.upload(max_file_size=MAX_BYTES, auto_upload=True, on_upload=handle_upload)
        self._upload.on_begin_upload(show_start).on_rejected(show_rejection).style("display: none")
        self._progress = ui.linear_progress(show_value=False).props("indeterminate")
        self._progress.set_visibility(False)
        self.message = show_error()

    def attach_picker(self, button: ui.element) -> None:
        button.on("click", js_handler=f"() => getElement({self._upload.id}).$refs.qRef.pickFiles()")

    def attach_drop_zone(self, element: ui.element) -> None:
        add_files = _ADD_FILES.format(id=self._upload.id, files="[...event.dataTransfer.files].slice(0, 1)")
        element.on("dragover.prevent", js_handler="() => {}").on("drop.prevent", js_handler=f"(event) => {add_files}")

    def attach_paste_target(self, element: ui.element) -> None:
        file = "[new File([event.clipboardData.getData('text/plain')], 'pasted.txt')]"
        element.on("paste.prevent", js_handler=f"(event) => {_ADD_FILES.format(id=self._upload.id, files=file)}")
