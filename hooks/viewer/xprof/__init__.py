"""Have XProf make its pages, and add the chart's scripts to them."""
