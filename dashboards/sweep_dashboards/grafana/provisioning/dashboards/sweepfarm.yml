apiVersion: 1
providers:
  - name: sweepfarm
    type: file
    options:
      path: ${SWEEPFARM_DASHBOARDS}
