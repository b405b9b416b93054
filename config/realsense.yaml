# One fixed RealSense, with masks from your segmenter and poses from FoundationPose.
# Start its driver with align_depth.enable:=true enable_sync:=true. Both are off by default.
/**:
  ros__parameters:
    cameras: [front]
    objects: {mug: 1}
    scene:
      views: 1              # the number of fixed cameras
    lab:
      topics:
        front/color/image_raw: /camera/camera/color/image_raw
        front/depth/image_raw: /camera/camera/aligned_depth_to_color/image_raw
        front/camera_info: /camera/camera/color/camera_info
        front/masks/mug: /segment_anything/binary_mask  # stamped as its image is
        objects/mug/detections: /tracking/output
      frames:
        # Your hand-eye calibration. Without it, tf must lead from base_frame to this frame.
        # camera_color_optical_frame: [x, y, z, qx, qy, qz, qw]
