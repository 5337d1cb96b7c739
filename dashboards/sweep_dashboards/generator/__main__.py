from sweep_dashboards.generator import dashboard_files

for path, text in dashboard_files().items():
    path.write_text(text, encoding="utf-8")
    print(path)
