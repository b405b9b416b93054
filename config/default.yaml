# Every setting, at its default. Copy this file, keep the lines that you change, and pass it as
# params_file. Lengths are metres, in the robot's base frame. A misspelt key is an error.
/**:
  ros__parameters:
    model: contact          # the name of shipped weights, or the path of your own
    device: auto            # auto, cpu or cuda
    dry_run: false          # plan and show, but never command the arm
    base_frame: panda_link0 # of the arm's pose, its commands and goals
    cameras: [camera]       # the first part of each camera's topics
    objects:                # names and mask labels; with none listed, label N is object_N
      # mug: 1

    tool:                   # a stick on a Franka hand
      hand_to_tip_m: 0.15   # from the flange's face
      stick_radius_m: 0.008
    tool_mesh: ""           # sets those two from a mesh in the hand's frame, with z toward the tip

    arm:                    # how the arm is commanded
      command: pose         # or joint_trajectory, which reads arm/joint_states and not arm/pose
      joint_prefix: ""      # picks one arm's joints among two arms'
      flange_to_frame_m: null  # of the frame that arm/pose reports and commands move; null is the tip
      hand_yaw_deg: 0.0     # the hand's turn in that frame: -45 if it is the flange

    lab:                    # ignored with sim:=true, so that the demo cannot reach a real arm
      topics:               # your name for each of ours
        # arm/pose, arm/joint_states, arm/wrench, arm/target_pose, arm/joint_trajectory
        # CAMERA/color/image_raw, /depth/image_raw, /camera_info, /pose
        # CAMERA/segmentation, or CAMERA/masks/OBJECT for each object
        # objects/OBJECT/pose, objects/OBJECT/detections, detections, clicked_point
      frames:               # fixed ones, in place of tf: x, y, z, qx, qy, qz, qw in the base frame
        # camera_color_optical_frame: [1.1, 0.0, 0.4, 0.6533, 0.6533, -0.2706, -0.2706]
      object_frames:        # the tf frames of objects
        # mug: "tag36h11:3"
      object_offsets_m:     # the point to push to the goal, in the frame of the object's source
        # mug: [0.0, 0.0, -0.04]

    workspace:              # where the tip may go; it also stays 3 mm above the scanned table
      min_m: [0.29, -0.45, 0.003]
      max_m: [0.80, 0.45, 0.50]
      reach_m: 0.80         # from the base's axis

    rules:                  # what a goal must respect
      keep_out:             # for the tool and the objects: x_min, y_min, x_max, y_max, and maybe a top
        # vase: [0.70, 0.20, 0.80, 0.30, 0.25]
      leave: []             # names of objects that must stay where they are
      middle_half_width_m: 0.15  # clear empties this strip round y = 0

    scene:                  # the scan and its fit
      preset: fast          # or paper
      fit_steps: null       # in place of the preset's
      views: 32             # distinct views that end a scan; with fixed cameras, their number
      anchor_m: 0.01
      background_m: 0.1     # how far from an object the background is kept
      refine: true          # after a push, add views of the objects where they now lie
      robot_labels: [255]   # mask labels of the arm

    planner:                # the search
      preset: default       # or paper; it fills in the nulls below
      rollouts: null        # in each iteration
      iterations: null
      elites: null
      keep_elites: null     # as centres of the noise; false leaves only their mean
      noise_m: null         # a list of scales
      noise_beta: null      # 0 is white
      proposals: null       # surface, gaussian or diffusion
      proposal_weights: ""  # from `mrogwm train proposals`, in place of the shipped ones
      rate_hz: 2.0          # of replanning, up to 20; the search is cut to fit
      patience_s: 45.0      # without progress, after which the goal fails
      costs: []             # terms of your own, each as FILE.py:NAME

    control:                # the arm holds when one of these is passed
      arm_timeout_s: 0.14   # for its pose and force; 0.25 with sim:=true, unless you set it
      object_timeout_s: 1.0
      goal_timeout_s: 120.0 # for each object of an arrangement, and each five to clear
      max_tracking_error_m: 0.03
      max_force_n: 20.0     # if arm/wrench comes
      max_acceleration_m_s2: 1.5  # not a cause of holds: the target slows at sharp turns
      max_tilt_deg: 10.0    # of the stick from upright, when a goal starts

    simulator:              # the bridge
      pool: test            # YCB objects: test, validation or training
      objects: ""           # a folder of meshes, in place of the pool
      rig: orbit            # one perfect moving camera; or fixed, for two noisy ones
      renderer: rays        # or maniskill, which needs Vulkan
      demo_goal: true       # send one goal once the scene is ready
