"""The page's read-only routes: live video, health and metrics."""

import asyncio
from collections.abc import Iterator

import cv2
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pyraface.edge.media.overlay import annotate
from pyraface.edge.web.outputs import jpeg_response
from pyraface.edge.web.state import LiveState, View

WATCHED_FPS, WATCHED_WIDTH = 15, 960


class Metrics(Collector):
    def __init__(self, state: LiveState) -> None:
        self.state = state

    def collect(self) -> Iterator[Metric]:
        frames = CounterMetricFamily("pyraface_frames", "Frames processed.", labels=["camera"])
        up = GaugeMetricFamily("pyraface_camera_up", "Whether frames are flowing.", labels=["camera"])
        faces = GaugeMetricFamily("pyraface_faces", "Faces in view.", labels=["camera"])
        events = CounterMetricFamily("pyraface_events", "Events raised.", labels=["camera", "event"])
        for camera in self.state.cameras:
            view = self.state.view(camera)
            frames.add_metric([camera], self.state.frames[camera])
            up.add_metric([camera], view is not None)
            faces.add_metric([camera], len(view.faces) if view else 0)
        for labels, number in list(self.state.events.items()):
            events.add_metric(labels, number)
        yield from (frames, up, faces, events)


class LiveRoutes:
    def __init__(self, state: LiveState) -> None:
        self.state, self.registry = state, CollectorRegistry()
        self.registry.register(Metrics(state))
        ProcessCollector(registry=self.registry)
        self._encoded: dict[str, tuple[float, bytes]] = {}  # so that several viewers cost one encoding

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self.health),
            web.get("/metrics", self.metrics),
            web.get(r"/live/{camera:\d{1,3}}.jpg", self.picture),
        ]

    async def health(self, request: web.Request) -> web.Response:
        down = sum(self.state.view(camera) is None for camera in self.state.cameras)
        return (
            web.Response(status=503, text=f"no frames from {down} camera(s)\n") if down else web.Response(text="ok\n")
        )

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def picture(self, request: web.Request) -> web.Response:
        """The newest frame. The page asks for one after another, and so knows at once when they stop."""
        if (number := int(request.match_info["camera"])) >= len(self.state.cameras):
            raise web.HTTPNotFound
        if (view := self.state.view(camera := self.state.cameras[number])) is None:
            return web.Response(status=204)
        return jpeg_response(await asyncio.to_thread(self._jpeg, camera, view))

    def _jpeg(self, camera: str, view: View) -> bytes:
        time, jpeg = self._encoded.get(camera, (-1.0, b""))
        if abs(view.time - time) > 0.5 / WATCHED_FPS:
            picture = annotate(view.picture, view.faces, min(WATCHED_WIDTH / view.picture.shape[1], 1))
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
            self._encoded[camera] = view.time, jpeg
        return jpeg
