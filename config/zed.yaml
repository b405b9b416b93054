# One fixed ZED (wrapper 5.1 or later), with a label image from your segmenter and AprilTags.
# In its driver, turn off publish_tf and publish_map_tf, which would fight your calibration.
/**:
  ros__parameters:
    cameras: [front]
    objects: {box: 1}
    scene:
      views: 1              # the number of fixed cameras
    lab:
      topics:
        front/color/image_raw: /zed/zed_node/rgb/color/rect/image
        front/depth/image_raw: /zed/zed_node/depth/depth_registered
        front/camera_info: /zed/zed_node/rgb/color/rect/camera_info  # check this name
        front/segmentation: /segmenter/labels
      frames:
        # Your hand-eye calibration. Without it, tf must lead from base_frame to this frame.
        # zed_left_camera_frame_optical: [x, y, z, qx, qy, qz, qw]
      object_frames:
        box: "tag36h11:0"
      object_offsets_m:
        box: [0.0, 0.0, -0.03]  # from the tag to the box's middle
