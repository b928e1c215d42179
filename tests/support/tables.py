"""Reading a page's tables as a reader sees them."""

import html
import re

from django.utils.html import strip_tags


def columns(response):
    """Each column that has a link to sort it: its title, that link, its stated direction, and its cells."""
    for table in re.findall(r"<table>.*?</table>", response.text, re.DOTALL):
        rows = re.findall(r"<tr\b.*?</tr>", table.partition("<tbody>")[2], re.DOTALL)
        cells = [re.findall(r"<td\b.*?</td>", row, re.DOTALL) for row in rows]
        for index, header in enumerate(re.findall(r"<th\b.*?</th>", table, re.DOTALL)):
            if link := re.search(r'href="(\?[^"]*sort=[^"]+)"', header):
                direction = re.search(r'aria-sort="(\w+)"', header)
                shown = [_text(row[index]) for row in cells]
                yield _text(header), html.unescape(link[1]), direction and direction[1], shown


def check_sorting(client, address):
    """Clicks each title twice. Returns, by title, whether the column's cells differed enough to tell."""
    told_apart = {}
    for place, (title, link, _, unsorted) in enumerate(columns(client.get(address))):
        directions = set()
        for _ in range(2):
            _, link, direction, cells = list(columns(client.get(address + link)))[place]
            assert sorted(cells) == sorted(unsorted), title
            values = [_value(cell) for cell in cells]
            assert values == sorted(values, reverse=direction == "descending"), (title, direction, cells)
            directions.add(direction)
        assert directions == {"ascending", "descending"}, title
        told_apart[title] = len(set(values)) > 1
    return told_apart


def _text(markup):
    return " ".join(html.unescape(strip_tags(markup)).split())


def _value(cell):
    """A figure sorts by its first number. Borrowing with no guarantee is above every percentage."""
    if figure := re.match(r"\d[\d,.]*", cell):
        return 1, float(figure[0].replace(",", ""))
    if cell.startswith("borrowing"):
        return 2, 0
    return (0, 0) if cell == "–" else (3, cell)
