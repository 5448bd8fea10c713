import base64
import sys
from urllib.parse import quote

import pytest
from lxml import etree
from PIL import Image, PngImagePlugin
from skimage import data

from tests.workers.kinds.diagram.forge.samples import graph
from tests.workers.kinds.diagram.studio import attachment, links
from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.inputs.request import DiagramRequest
from workyard.workers.kinds.diagram.inputs.sources import Sources
from workyard.workers.kinds.diagram.settings import DiagramSettings

ASTRONAUT = Image.fromarray(data.astronaut())
CLOSE_UP = ASTRONAUT.crop((165, 55, 285, 175)).resize((360, 360))
BLANK = Image.new("RGB", (64, 48), "white")


def hash_of(*attachments):
    return Sources(DiagramRequest(attachments=attachments), DiagramSettings(), 50).input_hash


def drawio_png(edges):
    info = PngImagePlugin.PngInfo()
    info.add_text("mxfile", quote(etree.fromstring(draw(graph(edges)).svg).get("content")))
    return attachment(BLANK, "old.drawio.png", pnginfo=info)


def test_an_image_is_hashed_by_its_pixels_whatever_its_file_or_its_place():
    png, bmp, other = attachment(CLOSE_UP), attachment(CLOSE_UP, "x.bmp", "BMP"), attachment(BLANK)
    exif = Image.Exif()
    exif[0x0112] = 3  # to be shown upside down
    assert hash_of(png) == hash_of(bmp) == hash_of(attachment(CLOSE_UP.rotate(180), exif=exif)) != hash_of(other)
    assert hash_of(png, other) == hash_of(other, bmp)
    assert hash_of(attachment(Image.new("L", (8192, 16)))) == hash_of(attachment(Image.new("L", (4096, 8))))


def test_a_portrait_becomes_an_editable_card_with_the_text_as_its_caption(studio):
    yard = studio()
    result = yard.draw("Commander -> <b>pilot</b>", attachments=[attachment(CLOSE_UP, "face.jpg", "JPEG")])
    given = yard.context(result).input
    assert (result.status, given.type) == ("completed", "portrait")
    assert f"A face covers {given.attached_files[0].face_share:.0%} of face.jpg" in result.notes[0]
    (card,) = yard.drawn(result).nodes
    assert (card.shape, card.label, card.image[:15]) == ("photo", "Commander -> <b>pilot</b>", "data:image/jpeg")
    assert all(len(str(checkpoint.state)) < 5000 for checkpoint in yard.manager.checkpoints(result.id)[1:])


def test_an_ordinary_photo_is_refused_without_a_model_and_the_measured_share_is_reported(studio):
    with pytest.raises(InvalidInput, match=r"needs a vision model.*A face covers [2-6]% of picture\.png"):
        studio().draw(attachments=[attachment(ASTRONAUT)])


def test_the_share_that_makes_a_portrait_is_a_setting(studio, monkeypatch):
    monkeypatch.setenv("WORKYARD_DIAGRAM_PORTRAIT_FACE_SHARE", "0.02")
    yard = studio()
    assert yard.context(yard.draw("Commander", attachments=[attachment(ASTRONAUT)])).input.type == "portrait"


def test_a_producer_without_the_vision_extra_leaves_the_verdict_to_the_worker(studio, monkeypatch):
    yard = studio()
    with monkeypatch.context() as producer:
        producer.setitem(sys.modules, "cv2", None)
        jobs = [yard.manager.start("diagram", {"attachments": [attachment(image)]}) for image in (CLOSE_UP, BLANK)]
    portrait, other = (yard.finish(job.id) for job in jobs)
    assert (portrait.status, other.error.code) == ("completed", "MODEL_NOT_SET")


def test_a_worker_without_the_vision_extra_says_so_and_caches_nothing(studio, monkeypatch):
    yard = studio()
    with monkeypatch.context() as without:
        without.setattr(analysis, "face_share", lambda image: None)
        assert "workyard[vision]" in yard.draw(attachments=[attachment(CLOSE_UP)]).error.message
    assert yard.draw(attachments=[attachment(CLOSE_UP)]).status == "completed"


def test_equal_pixels_with_different_embedded_models_are_different_diagrams(studio):
    yard = studio()
    first, second = (yard.draw(attachments=[drawio_png(edges)]) for edges in ("a>b", "c>d"))
    assert first.output["input_hash"] == second.output["input_hash"]
    assert (links(yard.drawn(first)), links(yard.drawn(second))) == (["a>b"], ["c>d"])


def test_what_comes_beside_an_attached_diagram_is_not_dropped_in_silence(studio):
    result = studio().draw("x -> y", attachments=[drawio_png("a>b"), attachment(CLOSE_UP, "face.png")])
    assert result.status == "partial_success"
    assert ["face.png" in result.notes[0], "x -> y" in result.notes[1]] == [True, True]


def cut_short(file):
    return file | {"data": base64.b64encode(base64.b64decode(file["data"])[:200]).decode()}


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (lambda: attachment(BLANK, "scan.tif", "TIFF"), "scan.tif: TIFF images are not supported"),
        (lambda: cut_short(attachment(CLOSE_UP)), "picture.png: this PNG image is damaged"),
        (lambda: attachment(Image.new("1", (20_000, 10_000))), "20,000 by 10,000 pixels, over the limit of 50 mega"),
        (lambda: {"name": "a.pdf", "data": base64.b64encode(b"%PDF-1.7").decode()}, "a.pdf: this is a PDF"),
    ],
)
def test_an_image_that_cannot_be_used_is_refused_by_name(studio, file, words):
    with pytest.raises(InvalidInput, match=words):
        studio().draw(attachments=[file()])


@pytest.mark.parametrize(
    ("mode", "kind"), [("P", "GIF"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("LA", "PNG"), ("I;16", "PNG"), ("1", "BMP")]
)
def test_every_usual_kind_of_image_opens(mode, kind):
    request = DiagramRequest(attachments=[attachment(Image.new(mode, (8, 6)), "x", kind)])
    image = Sources(request, DiagramSettings(), 50).files[0].image
    assert (image.mode, image.size) == ("RGB", (8, 6))
