operator: {hasRoutes: false, metricsSet: null}
