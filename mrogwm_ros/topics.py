"""Names of topics, relative to the namespace."""

ARM_POSE, JOINT_STATES, TARGET_POSE = "arm/pose", "arm/joint_states", "arm/target_pose"
KEYPOINTS, PATH, COSTS = "plan/keypoints", "plan/path", "plan/costs"
SCENE_MODEL, GAUSSIANS = "scene/model", "scene/gaussians"
STATUS = "status"
# These take a name.
OBJECT_POSE, OBJECT_GOAL, OBJECT_PLAN = "objects/{}/pose", "objects/{}/goal", "plan/objects/{}"
COLOUR, DEPTH, MASK = "{}/color/image_raw", "{}/depth/image_raw", "{}/segmentation"
CAMERA_INFO, CAMERA_POSE = "{}/camera_info", "{}/pose"
OBJECT_GOAL_POSE = "objects/{}/goal_pose"
REPORT = "{}/report"
