operator: {metricsSet: All}
