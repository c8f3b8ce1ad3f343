"""Draws puzzles for vision prompts, with flat colours, large type and strong contrast."""

import base64
import io

INK, PAPER, SHADE = "#14161f", "#ffffff", "#e6e9f0"
GREEN, RED, BLUE = "#15803d", "#c81e1e", "#1d4ed8"


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        from PIL import Image, ImageDraw

        self.image = Image.new("RGB", (width, height), PAPER)
        self._pen = ImageDraw.Draw(self.image)

    def box(self, x: int, y: int, width: int, height: int, fill: str | None = None, edge: int = 0) -> None:
        """The edge is centred on the outline, so that neighbouring boxes share theirs."""
        corners = (x - edge // 2, y - edge // 2, x + width + edge // 2, y + height + edge // 2)
        self._pen.rectangle(corners, fill=fill, outline=INK if edge else None, width=edge)

    def write(self, x: float, y: float, text: str, size: int, colour: str = INK, *, centred: bool = True) -> None:
        from PIL import ImageFont

        self._pen.text((x, y), text, fill=colour, font=ImageFont.load_default(size), anchor="mm" if centred else "lm")

    def tile(self, x: int, y: int, width: int, height: int, text: str, fill: str = PAPER, edge: int = 1) -> None:
        self.box(x, y, width, height, fill, edge)
        self.write(x + width / 2, y + height / 2, text, height * 2 // 3, INK if fill in (PAPER, SHADE) else PAPER)

    def data_url(self) -> str:
        png = io.BytesIO()
        self.image.save(png, "PNG")
        return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
