# A lab with two fixed cameras. Add tracker:=true if it has no pose estimator either.
/**:
  ros__parameters:
    cameras: [left, right]
    scene:
      views: 2
    simulator:
      rig: fixed
