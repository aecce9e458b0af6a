"""Open a report in a browser, and measure what a reader would see."""

from contextlib import contextmanager

DESKTOP, TABLET, PHONE = 1280, 660, 360

OPEN_FOLDS = "() => document.querySelectorAll('details').forEach(fold => fold.open = true)"

# The smallest text in pixels, the lowest contrast of any text with its background, and what does not fit.
_MEASURE = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3)
    .map(part => part / 255).map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("body *")].filter(element =>
    element.checkVisibility() && [...element.childNodes].some(node => node.data?.trim()));
  const contrasts = texts.map(text => light(getComputedStyle(text).color) / light(behind(text)));
  const overlaps = [...document.querySelectorAll(".axis, .ends")].filter(axis => {
    const boxes = [...axis.children].filter(it => it.checkVisibility()).map(it => it.getBoundingClientRect());
    return boxes.some((box, at) => at && box.left < boxes[at - 1].right);
  });
  return {
    size: Math.min(...texts.map(text => parseFloat(getComputedStyle(text).fontSize))),
    contrast: Math.min(...contrasts.map(ratio => Math.max(ratio, 1 / ratio))),
    overlaps: overlaps.length,
    overflow: Math.max(document.documentElement.scrollWidth - innerWidth, 0),
  };
}"""


@contextmanager
def opened(browser, path, width=DESKTOP, unfolded=True, **options):
    """The page, which fails on a console message, a dialog, or any request but its own."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}, **options), []
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(path.as_uri())
    if unfolded:
        page.evaluate(OPEN_FOLDS)
    yield page
    page.close()
    assert not events, events


def assert_legible(page):
    measured = page.evaluate(_MEASURE)
    assert measured["size"] >= 12, measured
    assert measured["contrast"] >= 4.5, measured
    assert measured["overlaps"] == measured["overflow"] == 0, measured


def broken_words(page, selector):
    """The words in these elements that run from one line on to the next. A path may break at a slash."""
    return page.locator(selector).evaluate_all(
        """found => found.flatMap(element => {
          const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), broken = [];
          const words = /(?<!\\S)(--)?\\w+(?!\\S)/g;
          while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(words)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
          }
          return broken;
        })"""
    )


def boxes(locator):
    return locator.evaluate_all("found => found.map(element => element.getBoundingClientRect().toJSON())")


def painted(strip, kind):
    """The windows, by their place, whose cell in a strip of the map is of this kind."""
    return strip.locator("svg").first.evaluate(
        """(svg, kind) => [...Array(svg.viewBox.baseVal.width).keys()].filter(place =>
             svg.querySelector(`.${kind}`)?.isPointInStroke(new DOMPoint(place + 0.5, 0)))""",
        kind,
    )


def rows(locator):
    """The text of each cell of each row of the tables within."""
    return locator.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.replace(/\\s+/g, ' ').trim()))"
    )
