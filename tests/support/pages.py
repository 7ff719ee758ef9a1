"""What the tests of the HTML pages ask a browser."""

# What no page may have, in any state.
FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const ids = all("[id]").map((one) => one.id), known = new Set(ids);
  const isSmall = (one) => one.checkVisibility() && Math.min(one.offsetWidth, one.offsetHeight) < 24;
  return [
    ...all("html, dialog").filter((one) => one.scrollWidth > one.clientWidth)
      .map((one) => `too wide: ${one.tagName}`),
    ...(known.size < ids.length ? ["an id is used twice"] : []),
    ...all("a[href]").filter((one) => !known.has(one.getAttribute("href").slice(1).split("?")[0]))
      .map((one) => `${one.hash} leads nowhere`),
    ...all("a[href], summary, button, input, select").filter(isSmall).map((one) => `too small: ${one.outerHTML}`),
  ];
}"""


def is_on_screen(locator):
    """Each match is whole inside the window, with nothing over its middle."""
    return locator.evaluate_all("""all => all.length > 0 && all.every((one) => {
      const { left, top, right, bottom } = one.getBoundingClientRect();
      const isInside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
      return isInside && one.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
    })""")


def fits_sideways(locator):
    return locator.evaluate_all(
        "all => all.length > 0 && all.every((one) => one.getBoundingClientRect().right <= innerWidth)"
    )


def place(page):
    return page.evaluate("decodeURIComponent(location.hash)")
