# All that the graph is told of the stand-in lab.
/**:
  ros__parameters:
    base_frame: fr3_link0
    cameras: [left, right]
    objects: {first: 1, second: 2, third: 3}
    scene:
      views: 2
      robot_labels: [200]
    arm:
      command: pose
      flange_to_frame_m: 0.1034
    lab:
      topics:
        arm/pose: /franka_robot_state_broadcaster/current_pose
        arm/wrench: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        arm/joint_states: /franka/joint_states
        arm/target_pose: /target_pose
        arm/joint_trajectory: /fr3_arm_controller/joint_trajectory
        left/color/image_raw: /camera/camera/color/image_raw
        left/depth/image_raw: /camera/camera/aligned_depth_to_color/image_raw
        left/camera_info: /camera/camera/color/camera_info
        left/segmentation: /camera/labels
        right/color/image_raw: /zed/zed_node/rgb/color/rect/image
        right/depth/image_raw: /zed/zed_node/depth/depth_registered
        right/camera_info: /zed/zed_node/rgb/color/rect/camera_info
        right/segmentation: /zed/labels
        objects/first/pose: /vrpn_mocap/first/pose
        objects/second/pose: /vrpn_mocap/second/pose
        objects/third/pose: /vrpn_mocap/third/pose
      frames:
        world: [0.5, 0.2, 0.0, 0.0, 0.0, 0.70710678, 0.70710678]
        camera_color_optical_frame: [0.92, 0.32, 0.46, 0.35355339, 0.85355339, -0.35355339, -0.14644661]
        zed_left_camera_frame_optical: [0.92, -0.32, 0.46, 0.85355339, 0.35355339, -0.14644661, -0.35355339]
