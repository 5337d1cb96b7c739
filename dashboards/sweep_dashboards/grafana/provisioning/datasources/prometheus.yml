apiVersion: 1
datasources:
  - name: Sweepfarm
    uid: sweepfarm
    type: prometheus
    access: proxy
    url: ${SWEEPFARM_PROMETHEUS}
    isDefault: true
    jsonData:
      timeInterval: 1s  # the scrape interval, from which $__rate_interval follows
