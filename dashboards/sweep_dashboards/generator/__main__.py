from sweep_dashboards import GRAFANA
from sweep_dashboards.generator import farm, score, server

PAGES = {"score": score.page(), "server": server.page(), "farm": farm.page()}
FILES = {GRAFANA / "dashboards" / f"{name}.json": text for name, text in PAGES.items()}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text, encoding="utf-8")
        print(path)
