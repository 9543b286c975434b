"""A bar chart, as SVG."""

SERIES = (("Bobbin, two one-core agents", "#2f6fed"), ("DuckDB, two threads", "#98a2b3"))
LEFT, TOP, STEP, HEIGHT = 36, 56, 36, 200


def draw(title: str, times: dict[str, list[float]]) -> str:
    top = int(max(map(max, times.values()))) + 1
    width, floor = LEFT + STEP * len(times) + 12, TOP + HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{floor + 28}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20" font-size="14" font-weight="bold">{title}</text>',
    ]
    for tick in range(top + 1):
        y = floor - HEIGHT * tick // top
        parts.append(f'<path d="M{LEFT} {y}H{width - 12}" stroke="#e1e5eb"/><text x="14" y="{y + 4}">{tick}</text>')
    for number, (label, colour) in enumerate(SERIES):
        parts.append(f'<text x="{LEFT + 220 * number}" y="40" fill="{colour}">■ {label}</text>')
        for place, pair in enumerate(times.values()):
            x, size = LEFT + STEP * place + 4 + 14 * number, round(HEIGHT * pair[number] / top)
            parts.append(f'<rect x="{x}" y="{floor - size}" width="13" height="{size}" fill="{colour}"/>')
    parts += (f'<text x="{LEFT + STEP * place + 6}" y="{floor + 16}">{name}</text>' for place, name in enumerate(times))
    return "\n".join([*parts, "</svg>\n"])
