"""A window for each camera. It uses Tk, since the OpenCV that a device installs has no windows."""

from collections.abc import Callable
from typing import Any

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.overlay import annotate
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.media.rasters import Raster
from pyraface.edge.results import Face
from pyraface.edge.sinks import Sink


class Window(Sink):
    def __init__(self, stop: Callable[[], None]) -> None:
        try:
            import tkinter
        except ImportError:
            raise PyrafaceError("--window needs Tk; run `sudo apt install python3-tk`, or use --web") from None
        try:
            self.root = tkinter.Tk()
        except tkinter.TclError:
            raise PyrafaceError("--window needs a screen, and there is none; use --web 8080 instead") from None
        self.root.withdraw()
        self.tk, self.stop = tkinter, stop
        self.images: dict[str, Any] = {}

    def frame(self, camera: str, picture: Raster, faces: list[Face]) -> None:
        if camera not in self.images:
            window = self.tk.Toplevel(self.root)
            window.title(f"Pyraface: {camera}")
            window.protocol("WM_DELETE_WINDOW", self.stop)
            window.bind("q", lambda _: self.stop())
            self.images[camera] = self.tk.PhotoImage(master=self.root)
            self.tk.Label(window, image=self.images[camera], borderwidth=0).pack()
        self.images[camera].configure(data=encode_picture(annotate(picture, faces), ".ppm"), format="PPM")
        self.root.update()

    def close(self) -> None:
        self.root.destroy()
