# colcon does not look below a folder that has a package.xml, so the root is named outright.
build:
  base-paths: [.., src]
list:
  base-paths: [.., src]
test:
  base-paths: [.., src]
