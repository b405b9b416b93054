# colcon does not look below a folder that has a package.xml, so the root is named outright.
build:
  base-paths: [..]
list:
  base-paths: [..]
test:
  base-paths: [..]
