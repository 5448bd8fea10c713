"""Ways to spoil a finished drawing. `BY_ACTION` has one for each band of scores, given `samples.shop()`."""

from lxml import etree


def damaged(svg, *changes):
    """Each change gets the root of the picture and the root of the model."""
    picture = etree.fromstring(svg)
    model = etree.fromstring(picture.get("content"))
    for change in changes:
        change(picture, model)
    picture.set("content", etree.tostring(model, encoding="unicode"))
    return etree.tostring(picture)


def modelled(model, label):
    return model.find(f".//mxCell[@value='{label}']")


def pictured(picture, cell):
    return picture.find(f"*[@data-cell-id='{cell.get('id')}']")


def drop_background(picture, model):
    picture.remove(picture.find("{*}rect"))


def drop_edges(count):
    def change(picture, model):
        for edge in model.findall(".//mxCell[@edge]")[:count]:
            picture.remove(pictured(picture, edge))
            edge.getparent().remove(edge)

    return change


def add_script(picture, model):
    etree.SubElement(picture, "{http://www.w3.org/2000/svg}script")


def shrink_page(picture, model):
    picture.set("height", "60")


BY_ACTION = {
    "proceed": [],
    "proceed_with_note": [drop_background],
    "fix_and_retry": [drop_edges(1)],
    "auto_simplify": [drop_edges(1), add_script],
    "partial_success": [drop_edges(1), add_script, shrink_page],
    "escalate": [drop_edges(9), add_script, shrink_page],
}
